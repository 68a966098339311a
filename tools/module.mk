# Read after nginx's own objs/Makefile, with ADDON_DEPS empty.  An object of the
# module then depends on the headers that it includes, and not on all of them.

CFLAGS += -MMD -MP

OBJECTS := $(shell grep -o '^objs/addon/[^:]*\.o' objs/Makefile)

# Until an object has a dependency file, make cannot know whether it needs this header.
$(OBJECTS): | objs/sg_scripts.h

# A new objs/Makefile may list fewer files, and none that is newer.
objs/ngx_http_scrapegate_module.so objs/ngx_stream_scrapegate_module.so: objs/Makefile

# The linker reads this file, which nginx's Makefile does not know.
objs/ngx_http_scrapegate_module.so: $(dir $(lastword $(MAKEFILE_LIST)))../src/module/exports.map

# A dependency file may name a source that has moved.  Its object is then compiled again.
%.c: ;

.DELETE_ON_ERROR:

-include $(OBJECTS:.o=.d)
