from .comparison import Comparison as Comparison
from .comparison import compare as compare
from .model import Model as Model
from .model import load_model as load_model
from .recipe import Recipe as Recipe
from .recipe import load_recipe as load_recipe
from .training import TrainingResult as TrainingResult
from .training import train as train
