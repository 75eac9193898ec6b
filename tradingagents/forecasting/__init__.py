"""The volatility model, base rates and their baselines."""
