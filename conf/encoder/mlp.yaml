# Its settings are `hidden` and `dropout`. For your own: encoder._target_=my.Net encoder.depth=3
{}
