"""Optimisers, and schedules for their rates."""

from tensel.optim import lr_scheduler as lr_scheduler
from tensel.optim.optimizer import Optimizer as Optimizer
from tensel.optim.optimizers import *  # noqa: F403
