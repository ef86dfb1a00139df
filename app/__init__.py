"""What the gateway and the workers share, and the gateway itself."""
