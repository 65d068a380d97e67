"""Install readroom as a user would, outside the checkout, and run every command."""
