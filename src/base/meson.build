sources += files('arena.c', 'error.c', 'file.c', 'map.c', 'memory.c', 'strbuf.c', 'utf8.c')
