dist_pkgdata_DATA += \
	stap/allocations.stp stap/allocations.bt \
	stap/folded.stp stap/folded.bt \
	stap/gcstat.stp stap/gcstat.bt \
	stap/leaks.stp stap/leaks.bt \
	stap/memgc.stp stap/memgc.bt \
	stap/pauses.stp stap/pauses.bt \
	stap/slow-pauses.stp stap/slow-pauses.bt \
	stap/survival.stp stap/survival.bt

# stap looks here if the prefix is its own, or if XDG_DATA_DIRS names $(datadir).
tapsetdir = $(datadir)/systemtap/tapset
dist_tapset_DATA = stap/tapset/memgc.stp

EXTRA_DIST += stap/guest-init.sh stap/run-stap.sh stap/stap-vm.sh
