"""A real service from which nothing leaves: for `tidings dev`, and for the tests of programs that use Tidings."""
