"""GAEor and TransFG for ultra-fine-grained recognition, as an MMPretrain plugin.

Importing the package is all that registration takes, and it is instant: MMPretrain's registries
load the components when they are first asked for one. The functions are in ``gaeor_mm.apis``.
"""

from gaeor_mm import compat, registration

compat.when_imported("mmengine", compat.patch_mmengine)
compat.when_imported("mmpretrain", compat.patch_mmpretrain)
compat.when_imported("mmpretrain", registration.register)
