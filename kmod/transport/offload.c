// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Asks the offload module, if one is loaded, to take connections and listeners.
 * conn/ and iwcm/ call it, and weft_t3 registers with it.
 */
#include <linux/module.h>

#include "transport/offload.h"

/* Guards @services. The mutex of a port in iwcm/listen.c nests inside it. */
static DEFINE_MUTEX(services_mutex);
static LIST_HEAD(services);
/* Written under that mutex. */
static const struct weft_offload_ops __rcu *registered;

static const struct weft_offload_ops *get_offload(void)
{
	const struct weft_offload_ops *offload;

	rcu_read_lock();
	offload = rcu_dereference(registered);
	if (offload && !try_module_get(offload->owner))
		offload = NULL;
	rcu_read_unlock();
	return offload;
}

static const struct weft_offload_ops *locked_offload(void)
{
	return rcu_dereference_protected(registered,
					 lockdep_is_held(&services_mutex));
}

/*
 * Starts an offloaded connection, or returns NULL if a socket has to be used.
 * @why_not is then the reason, or none if the link has no such adapter.
 */
struct weft_stream *
weft_offload_connect(const struct weft_ends *ends, bool enabled,
		     const struct weft_stream_options *options,
		     enum weft_fallback *why_not)
{
	const struct weft_offload_ops *offload = get_offload();
	struct weft_stream *stream = NULL;

	*why_not = WEFT_FALLBACK_NONE;
	if (!offload)
		return NULL;
	if (offload->serves(ends->netdev))
		*why_not = enabled ? offload->connect(ends, options, &stream) :
				     WEFT_FALLBACK_OFF;
	module_put(offload->owner);
	return stream;
}

/*
 * Returns why an incoming connection was not offloaded, or none if its link has
 * no such adapter.
 */
enum weft_fallback weft_offload_why_not(const struct weft_ends *ends,
					bool enabled)
{
	const struct weft_offload_ops *offload = get_offload();
	enum weft_fallback why_not = WEFT_FALLBACK_OFF;

	if (!offload)
		return WEFT_FALLBACK_NONE;
	if (!offload->serves(ends->netdev))
		why_not = WEFT_FALLBACK_NONE;
	else if (enabled)
		why_not = offload->check(ends) ?: WEFT_FALLBACK_MISSED;
	module_put(offload->owner);
	return why_not;
}

void weft_offload_share_port(struct net *net, __be16 port, bool shared)
{
	const struct weft_offload_ops *offload = get_offload();

	if (!offload)
		return;
	offload->share_port(net, port, shared);
	module_put(offload->owner);
}

static void withdraw(struct weft_service *service)
{
	if (service->offloaded)
		locked_offload()->unlisten(service->offloaded);
	service->offloaded = NULL;
}

static void refresh(struct weft_service *service)
{
	const struct weft_offload_ops *offload = locked_offload();

	if (!READ_ONCE(*service->enabled))
		withdraw(service);
	else if (offload && !service->offloaded)
		service->offloaded = offload->listen(service);
}

void weft_offload_refresh(void)
{
	struct weft_service *service;

	mutex_lock(&services_mutex);
	list_for_each_entry(service, &services, node)
		refresh(service);
	mutex_unlock(&services_mutex);
}

void weft_offload_listen(struct weft_service *service)
{
	mutex_lock(&services_mutex);
	list_add_tail(&service->node, &services);
	refresh(service);
	mutex_unlock(&services_mutex);
}

void weft_offload_unlisten(struct weft_service *service)
{
	mutex_lock(&services_mutex);
	list_del(&service->node);
	withdraw(service);
	mutex_unlock(&services_mutex);
}

int weft_offload_register(const struct weft_offload_ops *offload)
{
	bool taken;

	mutex_lock(&services_mutex);
	taken = locked_offload();
	if (!taken)
		rcu_assign_pointer(registered, offload);
	mutex_unlock(&services_mutex);
	if (taken)
		return -EBUSY;
	weft_offload_refresh();
	return 0;
}
EXPORT_SYMBOL_GPL(weft_offload_register);

/*
 * For the offload module's exit, when nothing holds a reference on it any more.
 */
void weft_offload_unregister(void)
{
	struct weft_service *service;

	mutex_lock(&services_mutex);
	list_for_each_entry(service, &services, node)
		withdraw(service);
	RCU_INIT_POINTER(registered, NULL);
	mutex_unlock(&services_mutex);
	synchronize_rcu();
}
EXPORT_SYMBOL_GPL(weft_offload_unregister);
