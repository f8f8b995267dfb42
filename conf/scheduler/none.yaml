# For any other: scheduler._target_=torch.optim.lr_scheduler.ExponentialLR scheduler.gamma=0.9
{}
