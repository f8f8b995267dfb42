"""The DataModule, the LightningModules and the callbacks, and one job run through them."""
