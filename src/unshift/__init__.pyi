from . import benchmark as benchmark
from . import datasets as datasets
from . import deep as deep
from . import diagnostics as diagnostics
from . import io as io
from . import report as report
from .auto import AutoAdapter as AutoAdapter
from .auto import AutoAdapterRegressor as AutoAdapterRegressor
from .deep import DeepAdapter as DeepAdapter
from .diagnostics import audit as audit
from .diagnostics import diagnose as diagnose
from .estimator.adapted_regressor import AdaptedRegressor as AdaptedRegressor
from .estimator.domains import stack_domains as stack_domains
from .persistence.models import load as load
from .persistence.models import save as save

# isort: off
# A line here registers a method. `catalog.py` reads these lines, and tables follow their order.
from .methods.nearest_neighbor import NearestNeighbor as NearestNeighbor
from .methods.pca import PCANearestNeighbor as PCANearestNeighbor
from .methods.gfk import GFK as GFK
from .methods.subspace_alignment import SubspaceAlignment as SubspaceAlignment
from .methods.coral import CORAL as CORAL
from .methods.tca import TCA as TCA
from .methods.tsl import TSL as TSL
from .methods.jda import JDA as JDA
from .methods.bda import BDA as BDA
from .methods.cdda import CDDA as CDDA
from .methods.meda import MEDA as MEDA
from .methods.capls import CAPLS as CAPLS
from .methods.spl import SPL as SPL
from .methods.masf import MASF as MASF
from .methods.fglsf import FGLSF as FGLSF
from .methods.dan import DAN as DAN
from .methods.jan import JAN as JAN
from .methods.tjm import TJM as TJM
from .methods.discriminator_weighting import DiscriminatorWeighting as DiscriminatorWeighting
from .methods.kmm import KMM as KMM
from .methods.kliep import KLIEP as KLIEP
from .methods.ulsif import ULSIF as ULSIF
from .methods.linear_ot import LinearOT as LinearOT
from .methods.optimal_transport import OptimalTransport as OptimalTransport
from .methods.jdot import JDOT as JDOT

__version__: str
