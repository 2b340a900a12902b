"""What a viewer's docks share, and the background work that keeps it current."""
