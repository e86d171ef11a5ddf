"""What every layer needs: errors, limits, specs and progress."""
