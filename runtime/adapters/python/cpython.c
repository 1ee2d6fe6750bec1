#include "runtime/adapters/python/cpython.h"

#include "runtime/loader/exports.h"

struct cpython cpython;

static const struct py_layout layouts[] = {
    {
        .minor_version = 11,
        .thread_frame = 56,
        .has_cframes = true,
        .cframe_frame = 8,
        .frame_code = 32,
        .frame_previous = 48,
        .frame_owner = 69,
        .code_first_line = 72,
        .code_first_traceable = 168,
        .code_instructions = 184,
        .ascii_data = 48,
        .string_data = 72,
        .gc_collecting = 16,
        .float_free_list = 3616,
    },
    {
        .minor_version = 12,
        .thread_frame = 56,
        .has_cframes = true,
        .has_entry_frames = true,
        .frame_previous = 8,
        .frame_owner = 70,
        .code_first_line = 68,
        .code_first_traceable = 176,
        .code_instructions = 192,
        .ascii_data = 40,
        .string_data = 56,
        .gc_collecting = 16,
        .float_free_list = 267416,
    },
    {
        .minor_version = 13,
        .thread_frame = 72,
        .has_entry_frames = true,
        .frame_previous = 8,
        .frame_owner = 70,
        .code_first_line = 68,
        .code_first_traceable = 184,
        .code_instructions = 200,
        .ascii_data = 40,
        .string_data = 56,
        .debug_thread_frame = 184,
        .debug_frame = 232,
        .debug_frame_owner = 264,
        .gc_collecting = 16,
        .float_free_list = 10960,
    },
    {
        .minor_version = 14,
        .thread_frame = 72,
        .has_entry_frames = true,
        .frame_previous = 8,
        .frame_owner = 74,
        .code_first_line = 68,
        .code_first_traceable = 192,
        .code_instructions = 208,
        .ascii_data = 40,
        .string_data = 56,
        .debug_thread_frame = 208,
        .debug_frame = 256,
        .debug_frame_owner = 288,
        .gc_collecting = 16,
        .float_free_list = 11120,
        .free_lists = 39,
        .keys_free_list = 26,
        .scratch_free_lists = UINT64_C(0x3) << 34,
    },
    {
        .minor_version = 15,
        .thread_frame = 72,
        .has_entry_frames = true,
        .frame_previous = 8,
        .frame_owner = 74,
        .code_first_line = 68,
        .code_first_traceable = 192,
        .code_instructions = 208,
        .ascii_data = 40,
        .string_data = 56,
        .debug_thread_frame = 208,
        .debug_frame = 320,
        .debug_frame_owner = 352,
        .gc_collecting = 24,
        .float_free_list = 11096,
        .free_lists = 41,
        .keys_free_list = 27,
        .scratch_free_lists = UINT64_C(0x7) << 35,
    },
};

/* A program that links libpython may have its own copy of a variable, which is then the true one.
 */
static void *find(const char *name)
{
    void *copy = exports_find_in(exports_first_module(), name).address;
    return copy ? copy : exports_find_in(cpython.module, name).address;
}

bool cpython_is_in(const struct link_map *module)
{
    return exports_find_in(module, "Py_IsInitialized").address != NULL;
}

/* Layouts change until a version's first release candidate. */
static const struct py_layout *layout_of(const unsigned long *version)
{
    enum { RELEASE_CANDIDATE = 0xc };
    if (!version || *version >> 24 != 3 || (*version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return NULL;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (layouts[i].minor_version == (*version >> 16 & 0xff))
            return &layouts[i];
    return NULL;
}

static bool find_symbols(void)
{
    bool found = true;
#define SYMBOL(name, type) found &= (cpython.name = find(#name)) != NULL;
#include "runtime/adapters/python/cpython.def"
#undef SYMBOL
    cpython.none = find("_Py_NoneStruct");
    cpython.allocator_name = find("_PyMem_GetCurrentAllocatorName");
    bool is_old = cpython.layout.minor_version < 13;
    cpython.is_finalizing = find(is_old ? "_Py_IsFinalizing" : "Py_IsFinalizing");
    cpython.running_thread =
        find(is_old ? "_PyThreadState_UncheckedGet" : "PyThreadState_GetUnchecked");
    cpython.format_unraisable = find("PyErr_FormatUnraisable");
    return found && cpython.none && cpython.allocator_name && cpython.is_finalizing &&
           cpython.running_thread && cpython.runtime && (is_old || cpython.format_unraisable);
}

static bool code_has_member(const char *name, size_t offset)
{
    enum { TYPE_MEMBERS = 240, MEMBER_OFFSET = 16, MEMBER_BYTES = 40 };
    const char *member = py_pointer_at(cpython.PyCode_Type, TYPE_MEMBERS);
    for (; member && py_pointer_at(member, 0); member += MEMBER_BYTES)
        if (strcmp(py_pointer_at(member, 0), name) == 0)
            return py_word_at(member, MEMBER_OFFSET) == offset;
    return false;
}

/* The sizes come first: if an object's header is larger, a type's pointers are elsewhere too. */
static bool objects_are_as_expected(void)
{
    enum { TYPE_SIZE = 32 };
    const struct py_layout *layout = &cpython.layout;
    return py_word_at(cpython.PyCode_Type, TYPE_SIZE) == layout->code_instructions &&
           py_word_at(cpython.PyBytes_Type, TYPE_SIZE) == PY_BYTES_DATA + 1 &&
           py_word_at(cpython.PyUnicode_Type, TYPE_SIZE) == layout->string_data + sizeof(void *) &&
           code_has_member("co_filename", PY_CODE_FILE) &&
           code_has_member("co_qualname", PY_CODE_QUALIFIED_NAME) &&
           code_has_member("co_linetable", PY_CODE_LINE_TABLE) &&
           code_has_member("co_firstlineno", layout->code_first_line);
}

static bool frames_are_as_expected(const char *offsets)
{
    const struct py_layout *layout = &cpython.layout;
    const uint64_t frame[] = {layout->frame_previous, layout->frame_code, PY_FRAME_INSTRUCTION};
    return py_word_at(offsets, layout->debug_thread_frame) == layout->thread_frame &&
           memcmp(offsets + layout->debug_frame, frame, sizeof frame) == 0 &&
           py_word_at(offsets, layout->debug_frame_owner) == layout->frame_owner;
}

const char *cpython_bind(const struct link_map *module)
{
    static const char unexpected[] = "is not laid out as its version should be";
    enum { DEBUG_FREE_THREADED = 16 };
    cpython.module = module;
    const unsigned long *version = find("Py_Version");
    const struct py_layout *layout = layout_of(version);
    if (!layout)
        return "is not a release of CPython 3.11 to 3.15";
    cpython.layout = *layout;
    cpython.version = *version;
    cpython.runtime = find("_PyRuntime");
    if (layout->debug_frame) {
        const char *offsets = cpython.runtime;
        if (!offsets || memcmp(offsets, "xdebugpy", strlen("xdebugpy")) != 0)
            return unexpected;
        if (py_word_at(offsets, DEBUG_FREE_THREADED))
            return "is a free-threaded build";
        if (!frames_are_as_expected(offsets))
            return unexpected;
    }
    return find_symbols() && objects_are_as_expected() ? NULL : unexpected;
}

struct py_saved_state cpython_save_state(void)
{
    struct py_saved_state saved = {.collects = cpython.PyGC_Disable()};
    cpython.PyErr_Fetch(&saved.type, &saved.value, &saved.traceback);
    return saved;
}

void cpython_restore_state(struct py_saved_state saved)
{
    cpython.PyErr_Restore(saved.type, saved.value, saved.traceback);
    if (saved.collects)
        cpython.PyGC_Enable();
}
