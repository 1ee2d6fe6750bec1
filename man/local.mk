dist_man_MANS += man/memgc.1 man/memgc-bpftrace.1 man/memgc-diff.1 man/memgc-doctor.1 \
	man/memgc-dump.1 man/memgc-export.1 man/memgc-info.1 man/memgc-mark.1 man/memgc-pauses.1 \
	man/memgc-serve.1 man/memgc-stap.1 \
	man/memgc-probes.1 man/memgc-record.1 man/memgc-report.1 man/memgc-top.1 man/memgc-why.1
dist_man_MANS += man/memgc.3 man/memgc-profile.3 man/memgc-record.3 man/memgc-trace.3
dist_man_MANS += man/memgc-hosting.3
dist_man_MANS += man/memgc-trace.5
dist_man_MANS += man/memgc-attach.7 man/memgc-malloc.7 man/memgc-probes.7 man/memgc-symbols.7
