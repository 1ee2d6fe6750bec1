/* Keeps NumPy's cache of small buffers empty, for the reason that free_lists.h gives.
 *
 * Both functions take any module, and do nothing unless it is NumPy's, from 1.22 on. They need no
 * GIL, and may be repeated.
 */
#ifndef RUNTIME_ADAPTERS_PYTHON_NUMPY_CACHE_H
#define RUNTIME_ADAPTERS_PYTHON_NUMPY_CACHE_H

#include <link.h>

void numpy_cache_close(const struct link_map *module);
void numpy_cache_open(const struct link_map *module);

#endif
