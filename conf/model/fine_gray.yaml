_target_: survlab.models.linear.fine_gray.FineGray
