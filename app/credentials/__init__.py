"""Which secret is sent to a tool."""
