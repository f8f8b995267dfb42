_target_: torch.optim.lr_scheduler.CosineAnnealingLR # over trainer.max_epochs
