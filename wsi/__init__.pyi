from .discovery import find_slides as find_slides
from .discovery import slide_names as slide_names
from .formats import open_slide as open_slide
from .slide import Slide as Slide
from .slide import UnreadableError as UnreadableError
