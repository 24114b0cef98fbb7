"""The one exception that stands for a user's mistake rather than ours."""


class UserError(ValueError):
    """Its message is one line that names the cause and, where there is one, the way out."""
