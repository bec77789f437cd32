"""The state that workers share, and the operator's commands that control them."""
