"""GAEor and TransFG for ultra-fine-grained recognition, as an MMPretrain plugin.

Importing the package is all that registration takes, and it is instant: MMPretrain's registries
load the components when they are first asked for one. The functions are in ``gaeor_mm.apis``.
"""

from gaeor_mm import registration
from gaeor_mm.compat import patches
from gaeor_mm.compat.imports import when_imported

when_imported("mmengine", patches.patch_mmengine)
when_imported("mmengine.runner", registration.extend_runner)
when_imported("mmpretrain", patches.patch_mmpretrain)
when_imported("mmpretrain", registration.register)
