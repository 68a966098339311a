# shellcheck shell=sh disable=SC2154
# nginx's configure sources this file while it writes its Makefile.

sg_scripts=$(find "$ngx_addon_dir/src/store" -name '*.lua' | sort | tr '\n' ' ')
sg_values=$ngx_addon_dir/src/store/sg_script_values.h

cat >>"$NGX_MAKEFILE" <<END

$NGX_OBJS/sg_scripts.h: $sg_values $sg_scripts
	$ngx_addon_dir/tools/embed $sg_values $sg_scripts >\$@.new
	mv \$@.new \$@

END
