"""The list of tasks. The runner, the loader and the command line learn of a task only here."""

from dataclasses import replace

from askdx import stored_keys as keys
from askdx.engine.settings import TrainingSettings
from askdx.errors import InputError
from askdx.models.char_lm import settings as char_lm
from askdx.models.consultation import settings as consultation
from askdx.models.cooccurrence import settings as cooccurrence
from askdx.models.diagnosis import settings as diagnosis
from askdx.models.inquiry import settings as inquiry
from askdx.models.tagger import settings as tagger
from askdx.tasks.spec import InputOption, SettingsGroup, TaskSpec

TRAINING = SettingsGroup(TrainingSettings, keys.TRAINING_SETTINGS)
INQUIRY = SettingsGroup(inquiry.InquirySettings, keys.INQUIRY_SETTINGS, keys.INQUIRY_WEIGHTS)
DIAGNOSIS = SettingsGroup(
    diagnosis.DiagnosisSettings,
    keys.DIAGNOSIS_SETTINGS,
    keys.DIAGNOSIS_WEIGHTS,
    task_specific_fields=("answer_size",),  # only a consultation has answers to encode
)
CONSULT = SettingsGroup(consultation.ConsultSettings, keys.CONSULT_SETTINGS)
LANGUAGE = SettingsGroup(char_lm.LanguageSettings, keys.LANGUAGE_SETTINGS, keys.LANGUAGE_WEIGHTS)
LIKELIHOOD = SettingsGroup(char_lm.LikelihoodSettings, keys.LIKELIHOOD_SETTINGS)
TAGGER = SettingsGroup(tagger.TaggerSettings, keys.TAGGER_SETTINGS, keys.TAGGER_WEIGHTS)
COOCCURRENCE = SettingsGroup(cooccurrence.CooccurrenceSettings, keys.COOCCURRENCE_SETTINGS)

INIT_FROM = InputOption(
    "init_from", "Start a new run from this model's weights.", is_ignored_on_resume=True
)
DICTIONARY = InputOption(
    "dictionary", "Symptoms and their synonyms, for the model to carry. Repeatable.", multiple=True
)
VECTORS = InputOption(
    "vectors", "Start from these word vectors (word2vec's text format).", is_ignored_on_resume=True
)
CANDIDATES = InputOption(
    "candidates", "The diagnoses to rank, one a line.", affects_dataset_checksum=True
)
CODES = InputOption(
    "codes", "A table of ICD-10 codes and their names.", affects_dataset_checksum=True
)
TERM_TAGGER = InputOption("tagger", "The tagger that finds terms for cooccurrence.")
FEATURES = InputOption(
    "features",
    "What a tagger reads of each word.",
    metavar="word2vec|LM_DIR",
    is_ignored_on_resume=True,
)
HYPOTHESIS = InputOption(
    "hypothesis", "A diagnosis model for a consultation to use.", is_ignored_on_resume=True
)

INQUIRY_MODELS = "lstm", "rnn", "frequency"
CNN_DIAGNOSIS = TaskSpec(
    task="diagnosis",
    models=("cnn",),
    package="askdx.tasks.diagnosis",
    settings_groups=(DIAGNOSIS,),
    presets=diagnosis.PRESETS,
    input_options=(INIT_FROM, DICTIONARY),
    commands=("diagnose",),
    evaluation_package="askdx.tasks.diagnosis",
    prediction_key="diagnoses",
    has_plots=True,
)
# The first entry is the default task, and a task's first entry has its default model.
TASKS = [
    TaskSpec(
        task="inquiry",
        models=INQUIRY_MODELS,
        package="askdx.tasks.inquiry",
        settings_groups=(INQUIRY,),
        presets=inquiry.PRESETS,
        input_options=(INIT_FROM, DICTIONARY, VECTORS),
        commands=("ask",),
        prediction_key="questions",
        has_plots=True,
    ),
    CNN_DIAGNOSIS,
    TaskSpec(
        task="consult",
        models=INQUIRY_MODELS,
        package="askdx.tasks.consultation",
        settings_groups=(INQUIRY, DIAGNOSIS, CONSULT),
        presets=consultation.PRESETS,
        input_options=(INIT_FROM, DICTIONARY, VECTORS, HYPOTHESIS),
        commands=("consult", "ask", "diagnose"),
        evaluation_options=("questions", "unrecorded"),
        prediction_key="diagnoses",
        has_plots=True,
    ),
    TaskSpec(
        task="lm",
        models=("lstm",),
        package="askdx.tasks.char_lm",
        settings_groups=(LANGUAGE,),
        presets=char_lm.PRESETS,
        input_options=(INIT_FROM,),
        commands=("score", "sample"),
    ),
    replace(
        CNN_DIAGNOSIS,
        label="diagnosis by lm",
        models=("lm",),
        package="askdx.tasks.lm_diagnosis",
        settings_groups=(LANGUAGE, LIKELIHOOD),
        presets=char_lm.PRESETS,
        input_options=(INIT_FROM, DICTIONARY, CANDIDATES, CODES),
    ),
    TaskSpec(
        task="tagger",
        models=("lstm",),
        package="askdx.tasks.tagger",
        settings_groups=(TAGGER,),
        presets=tagger.PRESETS,
        input_options=(INIT_FROM, VECTORS, FEATURES),
        commands=("tag",),
        prediction_key="tags",
        selection_metric_label="selection metric",
    ),
    replace(
        CNN_DIAGNOSIS,
        label="diagnosis by cooccurrence",
        models=("cooccurrence",),
        package="askdx.tasks.cooccurrence",
        settings_groups=(COOCCURRENCE,),
        presets=cooccurrence.PRESETS,
        input_options=(DICTIONARY, VECTORS, CANDIDATES, CODES, TERM_TAGGER),
    ),
]


def get_task_spec(task: str, model: str | None = None) -> TaskSpec:
    """Return the entry for `task` and `model`, or for the task's default model if that is None."""
    specs_by_model = {name: spec for spec in TASKS if spec.task == task for name in spec.models}
    if not specs_by_model:
        raise InputError(f"a model for {task!r} needs a newer askdx")
    if model is not None and model not in specs_by_model:
        raise InputError(f"--model of {task} is {' or '.join(specs_by_model)}, not {model}")
    return specs_by_model[model or next(iter(specs_by_model))]


def list_settings_groups() -> list[SettingsGroup]:
    """Return every task's settings groups without duplicates, and then the training settings."""
    groups = {group.settings_class: group for spec in TASKS for group in spec.settings_groups}
    return [*groups.values(), TRAINING]


def list_input_options() -> list[InputOption]:
    """Return every task's input options without duplicates."""
    return [*dict.fromkeys(option for spec in TASKS for option in spec.input_options)]
