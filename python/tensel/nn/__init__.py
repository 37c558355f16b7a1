"""Modules, layers and losses."""

# ruff: noqa: F403

from tensel.nn import functional as functional
from tensel.nn import init as init
from tensel.nn import utils as utils
from tensel.nn.activations import *
from tensel.nn.attention import *
from tensel.nn.basic import *
from tensel.nn.containers import *
from tensel.nn.convolution import *
from tensel.nn.losses import *
from tensel.nn.module import Module as Module
from tensel.nn.normalization import *
from tensel.nn.parameter import Parameter as Parameter
from tensel.nn.pooling import *
from tensel.nn.recurrent import *
