"""One fitted model for use: predicting for new tables, evaluating, saving and loading."""
