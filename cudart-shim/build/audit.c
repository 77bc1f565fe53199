/* An auditor for the dynamic loader: see rtld-audit(7). A preloaded library answers a dlopen of its name, but not a
 * dlopen of a path. This sends a path that ends in such a name to the preloaded library. It has no C library. */

struct link_map {
    unsigned long base;
    const char *path;
};

enum { AS_REQUESTED = 1, CAPACITY = 128 };

/* The preloaded libraries: the core, which comes first, and the others from its folder. */
static const char *ours[CAPACITY];
static int count;

static const char *file_of(const char *path) {
    const char *file = path;
    for (; *path; path++)
        if (*path == '/') file = path + 1;
    return file;
}

static long common_prefix(const char *a, const char *b) {
    long length = 0;
    while (a[length] && a[length] == b[length]) length++;
    return length;
}

/* How well a file's name fits a soname, or 0. libcudart.so.11.8.89 fits libcudart.so.11.0 better than libcudart.so. */
static long fit(const char *file, const char *soname) {
    long length = common_prefix(file, soname);
    if (!soname[length]) return !file[length] || file[length] == '.' ? 2 * length : 0;
    return length && soname[length - 1] == '.' && soname[length] == '0' && !soname[length + 1] ? 2 * length : 0;
}

unsigned la_version(unsigned version) { return version; }

unsigned la_objopen(struct link_map *map, long namespace, void *cookie) {
    const char *file = file_of(map->path);
    long folder = file - map->path;
    int is_ours = count ? folder == file_of(ours[0]) - ours[0] && common_prefix(map->path, ours[0]) >= folder
                        : fit(file, CORE) > 0;
    if (is_ours && !namespace && count < CAPACITY) ours[count++] = map->path;
    return 0;
}

const char *la_objsearch(const char *path, void *cookie, unsigned flag) {
    const char *file = file_of(path), *answer = path;
    if (flag != AS_REQUESTED || file == path || !count || common_prefix(path, ours[0]) >= file_of(ours[0]) - ours[0])
        return path;
    for (long i = 0, best = 0; i < count; i++) {
        long score = fit(file, file_of(ours[i]));
        if (score > best) best = score, answer = ours[i];
    }
    return answer;
}
