/* How the other headers declare things. A name that ends in an underscore is not for direct use. */
#ifndef MEMGC_API_H
#define MEMGC_API_H

#ifdef __cplusplus
#define MEMGC_API_ extern "C" __attribute__((visibility("default")))
#else
#define MEMGC_API_ __attribute__((visibility("default")))
#endif

#define MEMGC_INLINE_ static inline __attribute__((always_inline))
#define MEMGC_LIKELY_(condition) __builtin_expect(!!(condition), 1)

#endif
