dist_pkgdata_DATA += stap/memgc.stp stap/allocations.stp stap/folded.stp stap/gcstat.stp \
	stap/pauses.stp stap/slow-pauses.stp stap/survival.stp

# stap looks here if the prefix is its own, or if XDG_DATA_DIRS names $(datadir).
tapsetdir = $(datadir)/systemtap/tapset
dist_tapset_DATA = stap/tapset/memgc.stp

EXTRA_DIST += stap/guest-init.sh stap/run-stap.sh stap/stap-vm.sh
