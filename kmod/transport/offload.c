// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Asks the engine, if one is loaded, to take connections and listeners. */
#include <linux/module.h>

#include "transport/offload.h"

/* Guards @services. It comes before a listening port's mutex. */
static DEFINE_MUTEX(services_mutex);
static LIST_HEAD(services);
/* Written under that mutex. */
static const struct weft_engine __rcu *registered;

static const struct weft_engine *get_engine(void)
{
	const struct weft_engine *engine;

	rcu_read_lock();
	engine = rcu_dereference(registered);
	if (engine && !try_module_get(engine->owner))
		engine = NULL;
	rcu_read_unlock();
	return engine;
}

static const struct weft_engine *locked_engine(void)
{
	return rcu_dereference_protected(registered,
					 lockdep_is_held(&services_mutex));
}

/* Returns NULL for a socket. @why_not is none if the link has no engine. */
struct weft_stream *
weft_offload_connect(const struct weft_ends *ends, bool enabled,
		     const struct weft_stream_options *options,
		     enum weft_fallback *why_not)
{
	const struct weft_engine *engine = get_engine();
	struct weft_stream *stream = NULL;

	*why_not = WEFT_FALLBACK_NONE;
	if (!engine)
		return NULL;
	if (engine->serves(ends->netdev))
		*why_not = enabled ? engine->connect(ends, options, &stream) :
				     WEFT_FALLBACK_OFF;
	module_put(engine->owner);
	return stream;
}

/* For a connection that has come in on a socket. */
enum weft_fallback weft_offload_why_not(const struct weft_ends *ends,
					bool enabled)
{
	const struct weft_engine *engine = get_engine();
	enum weft_fallback why_not = WEFT_FALLBACK_OFF;

	if (!engine)
		return WEFT_FALLBACK_NONE;
	if (!engine->serves(ends->netdev))
		why_not = WEFT_FALLBACK_NONE;
	else if (enabled)
		why_not = engine->judge(ends) ?: WEFT_FALLBACK_MISSED;
	module_put(engine->owner);
	return why_not;
}

void weft_offload_share_port(struct net *net, __be16 port, bool shared)
{
	const struct weft_engine *engine = get_engine();

	if (!engine)
		return;
	engine->share_port(net, port, shared);
	module_put(engine->owner);
}

static void withdraw(struct weft_service *service)
{
	if (service->offloaded)
		locked_engine()->unlisten(service->offloaded);
	service->offloaded = NULL;
}

static void refresh(struct weft_service *service)
{
	const struct weft_engine *engine = locked_engine();

	if (!READ_ONCE(*service->enabled))
		withdraw(service);
	else if (engine && !service->offloaded)
		service->offloaded = engine->listen(service);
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

int weft_engine_register(const struct weft_engine *engine)
{
	bool taken;

	mutex_lock(&services_mutex);
	taken = locked_engine();
	if (!taken)
		rcu_assign_pointer(registered, engine);
	mutex_unlock(&services_mutex);
	if (taken)
		return -EBUSY;
	weft_offload_refresh();
	return 0;
}
EXPORT_SYMBOL_GPL(weft_engine_register);

/* For the engine's exit, when nothing holds its module any more. */
void weft_engine_unregister(void)
{
	struct weft_service *service;

	mutex_lock(&services_mutex);
	list_for_each_entry(service, &services, node)
		withdraw(service);
	RCU_INIT_POINTER(registered, NULL);
	mutex_unlock(&services_mutex);
	synchronize_rcu();
}
EXPORT_SYMBOL_GPL(weft_engine_unregister);
