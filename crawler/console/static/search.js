// With the search's token in the address, reloading the page or returning to it is not logged as a new search.
"use strict";

history.replaceState(null, "", document.querySelector("form[data-address]").dataset.address);
