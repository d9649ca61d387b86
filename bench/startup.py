"""A new process that imports a library and computes one AUC."""

FIRST_CALL = "from {library} import roc_auc_score; roc_auc_score([0, 1, 1, 0], [0.1, 0.4, 0.35, 0.8])"
