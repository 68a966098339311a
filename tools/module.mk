# Read after nginx's own objs/Makefile, with ADDON_DEPS empty.  An object of the
# module then depends on the headers that it includes, and not on all of them.

CFLAGS += -MMD -MP

SRC     := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))../src)
OBJECTS := $(shell grep -o '^objs/addon/[^:]*\.o' objs/Makefile)

# Until an object has a dependency file, make cannot know whether it needs this header.
$(OBJECTS): | objs/sg_scripts.h

# nginx's headers take longer to compile than most sources do, so they are compiled once.
# clang-tidy reads each source without them, and so finds an include that is missing.
WITHOUT_NGINX := $(addprefix $(SRC)/,core/% jobs/% os/%)

$(OBJECTS): objs/sg_nginx.h.gch
$(OBJECTS): private CFLAGS += $(if $(filter $(WITHOUT_NGINX),$<),,-include objs/sg_nginx.h)

objs/sg_nginx.h:
	printf '#include <ngx_%s.h>\n' config core http >$@

objs/sg_nginx.h.gch: objs/sg_nginx.h
	$(CC) -c -fPIC $(CFLAGS) $(ALL_INCS) -x c-header -o $@ $<

# A new objs/Makefile may list fewer files, and none that is newer.
objs/ngx_http_scrapegate_module.so objs/ngx_stream_scrapegate_module.so: objs/Makefile

# The linker reads this file, which nginx's Makefile does not know.
objs/ngx_http_scrapegate_module.so: $(SRC)/module/exports.map

# A dependency file may name a source that has moved.  Its object is then compiled again.
%.c: ;

.DELETE_ON_ERROR:

-include $(OBJECTS:.o=.d) objs/sg_nginx.h.d
