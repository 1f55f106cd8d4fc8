"""A fitted model: how it predicts, is scored and describes itself."""
