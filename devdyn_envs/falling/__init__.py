"""The minimally cognitive tasks of the thesis's chapter 6: a robot under falling objects."""
