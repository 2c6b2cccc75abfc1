# The history of "parcel", the invented shop library that `backtest demo` builds.
# A commit can `write` files, `append` to them, and `replace` [file, old text, new text].
# Any edit here changes the hashes that test-cases.md names.

- message: Start the parcel library
  write:
    README.md: |
      # parcel

      Carts, prices and shipping for a small web shop.
    parcel/__init__.py: |
      """Carts, prices and shipping for a small web shop."""
    parcel/prices.py: |
      """Prices are whole cents."""


      def subtotal(lines):
          return sum(line.price * line.quantity for line in lines)
    parcel/catalog.py: |
      """Looking up products."""

      PAGE_SIZE = 20


      def by_sku(db, sku):
          return db.execute("SELECT * FROM products WHERE sku = ?", (sku,)).fetchone()

- message: Add shopping carts
  write:
    parcel/cart.py: |
      """A customer's cart."""

      import json

      from parcel.prices import subtotal


      class Cart:
          def __init__(self, customer, lines=[]):
              self.customer = customer
              self.lines = lines

          def add(self, line):
              self.lines.append(line)

          def total(self):
              return subtotal(self.lines)

- message: Add shipping rates by weight
  write:
    parcel/shipping.py: |
      """What it costs to send an order."""

      RATES = [(500, 390), (2000, 590), (10000, 990)]
      FREE_FROM = 5000


      def rate(grams):
          for limit, cents in RATES:
              if grams <= limit:
                  return cents
          raise ValueError(f"{grams} g is too heavy for a parcel")

- message: |
    Stop carts from sharing one list of lines

    The mutable default argument was created once, so items added by one
    customer showed up in every other new cart.
  replace:
    - [parcel/cart.py, "lines=[]", "lines=None"]
    - [parcel/cart.py, "self.lines = lines", "self.lines = list(lines or [])"]

- message: Support refunds
  write:
    parcel/refunds.py: |
      """Giving money back."""

      from parcel.prices import subtotal


      def refund(order, returned, gateway):
          amount = subtotal(returned)
          if len(returned) == len(order.lines):
              amount += shiping_paid
          try:
              return gateway.pay_back(order.payment_id, amount)
          except TimeoutError:
              raise RuntimeError("the payment gateway did not answer")

- message: Remove the unused json import from the cart module
  replace:
    - [parcel/cart.py, "import json\n\n", ""]

- message: Page through the catalog
  append:
    parcel/catalog.py: |


      def page(products, number):
          """The products on a page. The first page is number 1."""
          start = (number - 1) * PAGE_SIZE
          return products[start : start + PAGE_SIZE - 1]

- message: |
    Fix the crash on a full refund

    Returning every line raised NameError, because shiping_paid is an
    undefined name. The amount is on the order.
  replace:
    - [parcel/refunds.py, "shiping_paid", "order.shipping_paid"]

- message: Accept discount codes
  append:
    parcel/prices.py: |


      def apply_code(cents, code):
          if code is None or code.expired:
              return cents
          discounted = cents - cents * code.percent // 100
          return cents

- message: Search the catalog by name
  append:
    parcel/catalog.py: |


      def search(db, words):
          query = f"SELECT * FROM products WHERE name LIKE '%{words}%'"
          return db.execute(query).fetchall()

- message: |
    Show the last product of each page

    The slice stopped one short, so every twentieth product was on no page.
  replace:
    - [parcel/catalog.py, "start + PAGE_SIZE - 1]", "start + PAGE_SIZE]"]

- message: |
    Return the discounted price

    apply_code worked out the discounted amount and never used it.
  replace:
    - [parcel/prices.py, "// 100\n    return cents", "// 100\n    return discounted"]

- message: Import stock levels from the warehouse file
  write:
    parcel/stock.py: |
      """How many of each product we have."""


      def import_levels(rows, levels):
          for row in rows:
              try:
                  count = int(row["count"])
              except:
                  continue
              if count:
                  levels[row["sku"]] = count

- message: |
    Bind the search words as a parameter

    Building the query from a string allowed SQL injection, and any search
    with an apostrophe failed.
  replace:
    - - parcel/catalog.py
      - "f\"SELECT * FROM products WHERE name LIKE '%{words}%'\""
      - "\"SELECT * FROM products WHERE name LIKE ?\""
    - [parcel/catalog.py, "db.execute(query)", "db.execute(query, (f\"%{words}%\",))"]

- message: Print an address on each label
  write:
    parcel/labels.py: |
      """Shipping labels."""


      def address_block(address):
          lines = [address.name, address.street, f"{address.postcode} {address.city}"]
          return "\n".join(line.upper() for line in lines)

- message: |
    Record a stock level of zero

    Sold-out products were skipped by the import and stayed on sale.
  replace:
    - - parcel/stock.py
      - "        if count:\n            levels"
      - "        levels"

- message: Queue a dispatch notice for each order
  write:
    parcel/notices.py: |
      """Telling customers that their parcel has left."""


      def queue_notices(orders, tracking_codes, queue, mailer):
          for order, code in zip(orders, tracking_codes):
              queue.later(lambda code=code: mailer.send(order.email, code))

- message: Ship large orders for free
  append:
    parcel/shipping.py: |


      def shipping_cost(cents, grams):
          """Orders of FREE_FROM cents or more ship for free."""
          if cents > FREE_FROM:
              return 0
          return rate(grams)

- message: |
    Replace the bare except in the stock import

    It also swallowed Ctrl-C and a missing column.
  replace:
    - [parcel/stock.py, "except:", "except ValueError:"]

- message: |
    Send each dispatch notice to its own customer

    The lambda did not bind the loop variable order, so every notice in a
    batch went to the last customer.
  replace:
    - [parcel/notices.py, "lambda code=code:", "lambda order=order, code=code:"]

- message: |
    Ship an order of exactly 50.00 for free

    The comparison left out the threshold itself.
  replace:
    - [parcel/shipping.py, "cents > FREE_FROM", "cents >= FREE_FROM"]

- message: Describe the modules in the README
  append:
    README.md: |

      Each module in `parcel/` covers one step of an order, from the catalog to the refund.
