from sklearn.metrics import (
    ConfusionMatrixDisplay as ConfusionMatrixDisplay,
    DetCurveDisplay as DetCurveDisplay,
    DistanceMetric as DistanceMetric,
    PrecisionRecallDisplay as PrecisionRecallDisplay,
    PredictionErrorDisplay as PredictionErrorDisplay,
    RocCurveDisplay as RocCurveDisplay,
    calinski_harabasz_score as calinski_harabasz_score,
    consensus_score as consensus_score,
    davies_bouldin_score as davies_bouldin_score,
    euclidean_distances as euclidean_distances,
    make_scorer as make_scorer,
    nan_euclidean_distances as nan_euclidean_distances,
    pairwise_distances as pairwise_distances,
    pairwise_distances_argmin as pairwise_distances_argmin,
    pairwise_distances_argmin_min as pairwise_distances_argmin_min,
    pairwise_distances_chunked as pairwise_distances_chunked,
    pairwise_kernels as pairwise_kernels,
    silhouette_samples as silhouette_samples,
    silhouette_score as silhouette_score,
)

from fastmetrics import cluster as cluster, pairwise as pairwise, plot as plot, text as text
from fastmetrics._runtime.problems import UndefinedMetricWarning as UndefinedMetricWarning
from fastmetrics._runtime.threads import (
    get_num_threads as get_num_threads,
    num_threads as num_threads,
    set_num_threads as set_num_threads,
)
from fastmetrics.evaluation.evaluate import evaluate as evaluate
from fastmetrics.evaluation.folds import score_folds as score_folds
from fastmetrics.evaluation.lists import evaluate_top_k as evaluate_top_k, evaluate_trec as evaluate_trec
from fastmetrics.evaluation.result import Result as Result
from fastmetrics.evaluation.retention import Retention as Retention, retention_rate as retention_rate
from fastmetrics.evaluation.spec import (
    MetricSpec as MetricSpec,
    metric as metric,
    metric_names as metric_names,
)
from fastmetrics.evaluation.streaming import Evaluator as Evaluator
from fastmetrics.integrations.patch import patch_sklearn as patch_sklearn, unpatch_sklearn as unpatch_sklearn
from fastmetrics.integrations.scorers import (
    check_scoring as check_scoring,
    get_scorer as get_scorer,
    get_scorer_names as get_scorer_names,
)
from fastmetrics.metrics.areas import (
    average_precision_score as average_precision_score,
    roc_auc_score as roc_auc_score,
)
from fastmetrics.metrics.calibration import (
    CalibrationTable as CalibrationTable,
    calibration_table as calibration_table,
    expected_calibration_error as expected_calibration_error,
)
from fastmetrics.metrics.clustering import (
    adjusted_mutual_info_score as adjusted_mutual_info_score,
    adjusted_rand_score as adjusted_rand_score,
    completeness_score as completeness_score,
    fowlkes_mallows_score as fowlkes_mallows_score,
    homogeneity_completeness_v_measure as homogeneity_completeness_v_measure,
    homogeneity_score as homogeneity_score,
    mutual_info_score as mutual_info_score,
    normalized_mutual_info_score as normalized_mutual_info_score,
    pair_confusion_matrix as pair_confusion_matrix,
    rand_score as rand_score,
    v_measure_score as v_measure_score,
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
from fastmetrics.metrics.deviance import (
    d2_absolute_error_score as d2_absolute_error_score,
    d2_pinball_score as d2_pinball_score,
    d2_tweedie_score as d2_tweedie_score,
    mean_gamma_deviance as mean_gamma_deviance,
    mean_poisson_deviance as mean_poisson_deviance,
    mean_tweedie_deviance as mean_tweedie_deviance,
    median_absolute_error as median_absolute_error,
)
from fastmetrics.metrics.label_ranking import (
    coverage_error as coverage_error,
    label_ranking_average_precision_score as label_ranking_average_precision_score,
    label_ranking_loss as label_ranking_loss,
)
from fastmetrics.metrics.margins import hinge_loss as hinge_loss, top_k_accuracy_score as top_k_accuracy_score
from fastmetrics.metrics.probability import (
    brier_score_loss as brier_score_loss,
    d2_brier_score as d2_brier_score,
    d2_log_loss_score as d2_log_loss_score,
    log_loss as log_loss,
    normalized_entropy as normalized_entropy,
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
from fastmetrics.metrics.report import (
    classification_report as classification_report,
    multilabel_confusion_matrix as multilabel_confusion_matrix,
    precision_recall_fscore_support as precision_recall_fscore_support,
)
from fastmetrics.metrics.thresholds import (
    best_threshold as best_threshold,
    ks_statistic as ks_statistic,
    metric_at_thresholds as metric_at_thresholds,
    precision_at_recall as precision_at_recall,
    recall_at_precision as recall_at_precision,
)
from fastmetrics.metrics.user_auc import grouped_roc_auc_score as grouped_roc_auc_score

__version__: str
from fastmetrics.evaluation.compare import compare as compare, compare_models as compare_models
from fastmetrics.evaluation.comparisons import Comparison as Comparison, ModelComparison as ModelComparison
from fastmetrics.evaluation.diagnosis import Diagnosis as Diagnosis, diagnose as diagnose
from fastmetrics.evaluation.fold_statistics import (
    FoldScores as FoldScores,
    ScoreSummary as ScoreSummary,
    compare_folds as compare_folds,
    summarize as summarize,
)
from fastmetrics.integrations.model_curves import (
    ScoreCurve as ScoreCurve,
    learning_curve as learning_curve,
    validation_curve as validation_curve,
)
from fastmetrics.integrations.repeats import repeat_experiment as repeat_experiment
from fastmetrics.integrations.splitters import (
    LeaveLastOut as LeaveLastOut,
    train_valid_test_split as train_valid_test_split,
)
from fastmetrics.integrations.validation import (
    cross_val_score as cross_val_score,
    cross_validate as cross_validate,
)
