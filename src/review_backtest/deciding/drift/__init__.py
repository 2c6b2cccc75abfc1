"""`backtest drift`: has an unchanged reviewer begun to behave differently?"""
