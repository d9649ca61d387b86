from fastmetrics._runtime.problems import UndefinedMetricWarning as UndefinedMetricWarning
from fastmetrics._runtime.threads import (
    get_num_threads as get_num_threads,
    num_threads as num_threads,
    set_num_threads as set_num_threads,
)
from fastmetrics.evaluation.evaluate import evaluate as evaluate
from fastmetrics.evaluation.folds import FoldScores as FoldScores, score_folds as score_folds
from fastmetrics.evaluation.result import Result as Result
from fastmetrics.evaluation.spec import (
    MetricSpec as MetricSpec,
    metric as metric,
    metric_names as metric_names,
)
from fastmetrics.evaluation.streaming import Evaluator as Evaluator
from fastmetrics.metrics.areas import (
    average_precision_score as average_precision_score,
    roc_auc_score as roc_auc_score,
)
from fastmetrics.metrics.confusion import (
    accuracy_score as accuracy_score,
    balanced_accuracy_score as balanced_accuracy_score,
    class_likelihood_ratios as class_likelihood_ratios,
    cohen_kappa_score as cohen_kappa_score,
    confusion_matrix as confusion_matrix,
    error_rate as error_rate,
    hamming_loss as hamming_loss,
    matthews_corrcoef as matthews_corrcoef,
    zero_one_loss as zero_one_loss,
)
from fastmetrics.metrics.curves import (
    auc as auc,
    confusion_matrix_at_thresholds as confusion_matrix_at_thresholds,
    det_curve as det_curve,
    precision_recall_curve as precision_recall_curve,
    roc_curve as roc_curve,
)
from fastmetrics.metrics.probability import (
    brier_score_loss as brier_score_loss,
    d2_brier_score as d2_brier_score,
    d2_log_loss_score as d2_log_loss_score,
    hinge_loss as hinge_loss,
    log_loss as log_loss,
    normalized_entropy as normalized_entropy,
    top_k_accuracy_score as top_k_accuracy_score,
)
from fastmetrics.metrics.ranking import (
    dcg_score as dcg_score,
    grouped_ndcg_score as grouped_ndcg_score,
    ndcg_score as ndcg_score,
)
from fastmetrics.metrics.rates import (
    f1_score as f1_score,
    fbeta_score as fbeta_score,
    jaccard_score as jaccard_score,
    negative_predictive_value as negative_predictive_value,
    precision_score as precision_score,
    recall_score as recall_score,
    specificity_score as specificity_score,
)
from fastmetrics.metrics.regression import (
    adjusted_r2_score as adjusted_r2_score,
    explained_variance_score as explained_variance_score,
    max_error as max_error,
    mean_absolute_error as mean_absolute_error,
    mean_absolute_percentage_error as mean_absolute_percentage_error,
    mean_pinball_loss as mean_pinball_loss,
    mean_squared_error as mean_squared_error,
    mean_squared_log_error as mean_squared_log_error,
    r2_score as r2_score,
    root_mean_squared_error as root_mean_squared_error,
    root_mean_squared_log_error as root_mean_squared_log_error,
    root_mean_squared_percentage_error as root_mean_squared_percentage_error,
    sum_squared_error as sum_squared_error,
    symmetric_mean_absolute_percentage_error as symmetric_mean_absolute_percentage_error,
    weighted_absolute_percentage_error as weighted_absolute_percentage_error,
)

__version__: str
