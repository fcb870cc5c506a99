#include "shim/runtime/loader.h"

// glibc has the first, and musl the second.
extern struct r_debug glibc_debug __asm__("_r_debug") __attribute__((weak, visibility("default")));
extern struct r_debug *musl_debug __asm__("_dl_debug_addr")
    __attribute__((weak, visibility("default")));
extern const Elf64_Dyn own_dynamic[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

enum { VERSION_HIDDEN = 0x8000 };

typedef int segment_visitor(struct dl_phdr_info *segments, size_t size, void *argument);

struct loader loader;
static int (*iterate)(segment_visitor *visit, void *argument);

static uint64_t distance(uint64_t one, uint64_t other)
{
    return one < other ? other - one : one - other;
}

// Some loaders add the bias to these addresses, and some don't. An object that was linked for a
// high address, as gVisor's vDSO is, has a bias that wraps around.
static const void *address_in(const struct link_map *object, const Elf64_Dyn *entry)
{
    uint64_t address = entry->d_un.d_ptr, biased = address + object->l_addr;
    uint64_t here = (uint64_t)entry;
    return (const void *)(distance(biased, here) < distance(address, here) ? biased : address);
}

struct tables loader_tables(const struct link_map *object)
{
    struct tables tables = {0};
    const Elf64_Dyn *soname = NULL;
    for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag; entry++) {
        if (entry->d_tag == DT_STRTAB)
            tables.names = address_in(object, entry);
        else if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address_in(object, entry);
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = address_in(object, entry);
        else if (entry->d_tag == DT_HASH)
            tables.hash = address_in(object, entry);
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = address_in(object, entry);
        else if (entry->d_tag == DT_VERDEF)
            tables.definitions = address_in(object, entry);
        else if (entry->d_tag == DT_RELA)
            tables.relocations = address_in(object, entry);
        else if (entry->d_tag == DT_RELASZ)
            tables.relocation_bytes = entry->d_un.d_val;
        else if (entry->d_tag == DT_RELACOUNT)
            tables.relative_count = entry->d_un.d_val;
        else if (entry->d_tag == DT_SONAME)
            soname = entry;
    }
    tables.soname = soname && tables.names ? tables.names + soname->d_un.d_val : "";
    return tables;
}

static bool has_name(const struct link_map *object, const char *soname, const char *name)
{
    name = text_basename(name);
    return text_equals(soname, name) ||
           (object->l_name && text_equals(text_basename(object->l_name), name));
}

bool loader_is_named(const struct link_map *object, const char *name)
{
    return has_name(object, loader_tables(object).soname, name);
}

bool loader_is_library(const struct link_map *object)
{
    return object != loader.shim && (loader_is_named(object, graft_shim_plan.library) ||
                                     loader_is_named(object, graft_shim_plan.library_file));
}

bool loader_needs(const struct link_map *object, const struct link_map *other)
{
    const char *names = loader_tables(object).names, *soname = loader_tables(other).soname;
    for (const Elf64_Dyn *entry = object->l_ld; names && entry->d_tag; entry++)
        if (entry->d_tag == DT_NEEDED && has_name(other, soname, names + entry->d_un.d_val))
            return true;
    return false;
}

static bool has_version(const struct tables *tables, uint32_t index, const char *version)
{
    unsigned number = tables->versions ? tables->versions[index] : VER_NDX_GLOBAL;
    if (!version || number <= VER_NDX_GLOBAL)
        return !(number & VERSION_HIDDEN);
    for (const char *at = (const char *)tables->definitions; at;) {
        const Elf64_Verdef *definition = (const Elf64_Verdef *)at;
        const Elf64_Verdaux *name = (const Elf64_Verdaux *)(at + definition->vd_aux);
        if (definition->vd_ndx == number % VERSION_HIDDEN)
            return text_equals(tables->names + name->vda_name, version);
        at = definition->vd_next ? at + definition->vd_next : NULL;
    }
    return false;
}

static bool is_match(const struct tables *tables, uint32_t index, const char *name,
                     const char *version)
{
    const Elf64_Sym *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
           text_equals(tables->names + symbol->st_name, name) &&
           has_version(tables, index, version);
}

static uint32_t search_gnu_hash(const struct tables *tables, const char *name, const char *version)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint32_t bucket_count = tables->gnu_hash[0], first_hashed = tables->gnu_hash[1];
    const uint32_t *buckets = tables->gnu_hash + 4 + 2 * (size_t)tables->gnu_hash[2];
    const uint32_t *chains = buckets + bucket_count - first_hashed;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index;
         index = chains[index] & 1 ? 0 : index + 1)
        if ((chains[index] | 1) == (hash | 1) && is_match(tables, index, name, version))
            return index;
    return 0;
}

static uint32_t search_hash(const struct tables *tables, const char *name, const char *version)
{
    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t bucket_count = tables->hash[0];
    const uint32_t *buckets = tables->hash + 2, *chains = buckets + bucket_count;
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    while (index && !is_match(tables, index, name, version))
        index = chains[index];
    return index;
}

const Elf64_Sym *loader_find_symbol(const struct link_map *object, const char *name,
                                    const char *version)
{
    struct tables tables = loader_tables(object);
    uint32_t index = 0;
    if (object != loader.shim && tables.symbols && tables.gnu_hash)
        index = search_gnu_hash(&tables, name, version);
    else if (object != loader.shim && tables.symbols && tables.hash)
        index = search_hash(&tables, name, version);
    return index ? &tables.symbols[index] : NULL;
}

uint64_t loader_find_in_libc(const char *name)
{
    uint64_t last = 0;
    loader_each_fixed_from (object, loader.first) {
        const Elf64_Sym *symbol = loader_find_symbol(object, name, NULL);
        if (symbol && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
            last = object->l_addr + symbol->st_value;
    }
    return last;
}

static bool is_needed(const struct link_map *object)
{
    for (const struct link_map *user = loader.first; user != object; user = user->l_next)
        if (loader_needs(user, object))
            return true;
    return false;
}

// The list has the program, all that is preloaded, and then what those need. By now a constructor
// may have added more with dlopen(): the first of that is needed by nothing before it.
void loader_start(void)
{
    const struct r_debug *debug = &glibc_debug ? &glibc_debug : &musl_debug ? musl_debug : NULL;
    loader.first = debug ? debug->r_map : NULL;
    bool is_past_libc = false;
    for (const struct link_map *object = loader.first; object; object = object->l_next) {
        if (is_past_libc && !is_needed(object) &&
            !loader_find_symbol(object, CPU_CLOCK_FUNCTION, NULL))
            break;
        loader.last_fixed = object;
        if (object->l_ld == own_dynamic)
            loader.shim = object;
        else if (!loader.library && loader_is_library(object))
            loader.library = object;
        is_past_libc |= loader.shim && loader_find_symbol(object, "gnu_get_libc_version", NULL);
    }
    iterate = (int (*)(segment_visitor *, void *))loader_find_in_libc("dl_iterate_phdr");
}

struct loader_call {
    void (*function)(void *);
    loader_visitor *visit;
    void *argument;
    const struct link_map *next;
};

static int run_once(struct dl_phdr_info *segments, size_t size, void *opaque)
{
    (void)segments, (void)size;
    const struct loader_call *call = opaque;
    call->function(call->argument);
    return 1;
}

static int visit_next(struct dl_phdr_info *segments, size_t size, void *opaque)
{
    (void)size;
    struct loader_call *call = opaque;
    const struct link_map *object = call->next;
    if (segments->dlpi_addr == object->l_addr)
        call->visit(object, segments, call->argument);
    call->next = object->l_next;
    return object == loader.last_fixed;
}

static void run_call(void *opaque)
{
    const struct loader_call *call = opaque;
    if (iterate)
        iterate(call->visit ? visit_next : run_once, opaque);
}

void loader_hold(void (*function)(void *), void *argument)
{
    HOLD_SIGNALS;
    process_call_out(run_call, &(struct loader_call){.function = function, .argument = argument});
}

static void look_for_library(void *is_found)
{
    for (const struct link_map *object = loader.first; object; object = object->l_next)
        *(bool *)is_found |= loader_is_library(object);
}

bool loader_has_library(void)
{
    bool is_found = loader.library;
    if (!is_found)
        loader_hold(look_for_library, &is_found);
    return is_found;
}

void loader_each_fixed(loader_visitor *visit, void *argument)
{
    HOLD_SIGNALS;
    process_call_out(run_call, &(struct loader_call){NULL, visit, argument, loader.first});
}

// An object's constants lie before its dynamic section.
void loader_outline_constants(struct agent *agent)
{
    loader_each_fixed_from (object, loader.first) {
        struct range outline = {object->l_addr, (uint64_t)object->l_ld};
        if (agent->range_count < AGENT_MAX_RANGES)
            agent->ranges[agent->range_count++] =
                outline.start < outline.end ? outline : (struct range){0};
    }
}

static void find_constants(const struct link_map *object, const struct dl_phdr_info *segments,
                           void *opaque)
{
    struct range *constants = opaque;
    size_t index = 0;
    for (const struct link_map *other = loader.first; other != object; other = other->l_next)
        index++;
    for (const Elf64_Phdr *segment = segments->dlpi_phdr;
         index < AGENT_MAX_RANGES && segment < segments->dlpi_phdr + segments->dlpi_phnum;
         segment++) {
        uint64_t start = object->l_addr + segment->p_vaddr;
        // The last such segment is the one with the constants.
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            start < (uint64_t)object->l_ld)
            constants[index] = (struct range){start, start + segment->p_filesz};
    }
}

void loader_narrow_constants(struct agent *agent)
{
    static struct range constants[AGENT_MAX_RANGES];
    loader_each_fixed(find_constants, constants);
    for (uint32_t i = 0; i < agent->range_count; i++) {
        struct range *range = &agent->ranges[i];
        // A swap, since another thread may be cutting it.
        for (uint64_t end; (end = load_relaxed(&range->end)) > constants[i].end;)
            swap_atomic(&range->end, end, constants[i].end);
        store_relaxed(&range->start, constants[i].start);
    }
}
