"""Detection of tampering: hidden links, cloaking and defacement."""

from campuscrawl.tampering.client_profiles import CLIENT_PROFILES, compare_profile_response
from campuscrawl.tampering.inspection import build_baseline, inspect_page
from campuscrawl.tampering.page_signature import is_home

__all__ = ["CLIENT_PROFILES", "build_baseline", "compare_profile_response", "inspect_page", "is_home"]
