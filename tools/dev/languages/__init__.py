"""The table of languages, in the order in which their steps run."""

from dev.language import Language
from dev.languages.cpp import Cpp
from dev.languages.csharp import CSharp
from dev.languages.cuda_setup import CudaSetup
from dev.languages.java import Java
from dev.languages.javascript import JavaScript
from dev.languages.julia import Julia
from dev.languages.platforms import Platforms
from dev.languages.python import Python
from dev.languages.rust import Rust
from dev.languages.shared import Shared
from dev.languages.text import Text

LANGUAGES: dict[str, Language] = {
    "cpp": Cpp(),
    "cuda-setup": CudaSetup(),
    "platforms": Platforms(),
    "text": Text(),
    "python": Python(),
    "shared": Shared(),
    "rust": Rust(),
    "java": Java(),
    "csharp": CSharp(),
    "julia": Julia(),
    "javascript": JavaScript(),
}
