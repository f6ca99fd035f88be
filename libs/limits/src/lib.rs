//! Control limits and forecasts for one series of numbers.
