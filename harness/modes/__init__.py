"""What each kind of suite demands of a test."""
