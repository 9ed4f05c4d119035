"""Stacks of linear, GRU and LSTM layers, with the equations of PyTorch."""
