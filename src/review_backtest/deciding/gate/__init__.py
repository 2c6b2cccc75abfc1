"""`backtest gate`: may this change to the reviewer be merged?"""
