# Corrections of verdicts, added by `backtest label`. Edit or remove any entry: the last one wins.
# match: same, area or other. forward: validated or unvalidated, with the commit that addressed it.

- bug: 78f4d170dea6d0dbb8c6906f8332dd698b2da71e
  fix: 9ca10fc8241c88c9e4af51f3d2c0e800f3ef3f02
  finding: 86009d807c4d
  about: parcel/cart.py:5 Every cart shares one default list of items.
  forward: unvalidated
  note: Another concern
