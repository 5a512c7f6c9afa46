"""The page on which an admin sees and corrects the filter."""
