/*
 * The version of the module and of the tool.  debian/changelog has it too, with
 * "~" in place of "-".
 */

#ifndef SG_VERSION_H
#define SG_VERSION_H

#define SG_VERSION "0.2.0-dev"

#endif
