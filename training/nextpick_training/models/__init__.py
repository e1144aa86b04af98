"""The models that `--model` and `--preset` can name."""

from nextpick_training.engine.trainer import Trainer
from nextpick_training.models.base import Model
from nextpick_training.models.default.model import DefaultModel
from nextpick_training.models.papers.gmf import GmfModel
from nextpick_training.models.papers.mlp import MlpModel
from nextpick_training.models.papers.neumf import NeumfModel
from nextpick_training.models.papers.npe import NpeModel
from nextpick_training.settings import Settings

PAPER_MODELS: dict[str, type[Model]] = {
    "npe": NpeModel,
    "neumf": NeumfModel,
    "gmf": GmfModel,
    "mlp": MlpModel,
    "mf": GmfModel,
}


def create_model(settings: Settings, trainer: Trainer) -> Model:
    if settings.is_default_model:
        return DefaultModel(settings, trainer)
    return PAPER_MODELS[settings.model](settings, trainer)
