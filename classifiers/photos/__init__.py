"""Clinical photographs: taking them in, and the methods that are particular to them."""
