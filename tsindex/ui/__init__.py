"""The page of `tsindex serve`, and its JSON API over an `Index`. It needs the extra `ui`."""
