# The library's collectives on a pretended machine. Three of their files are left out: machine.c and
# record.c include two, and memory.c stands in for the third.
check_PROGRAMS += test/stress/scale_model/measure
test_stress_scale_model_measure_SOURCES = test/unit/ompi/construct/pretended.c \
	test/stress/scale_model/machine.c \
	test/stress/scale_model/measure.c \
	test/stress/scale_model/memory.c \
	test/stress/scale_model/play.c \
	test/stress/scale_model/record.c
scale_model_objects = $(filter-out $(addprefix ompi/coll/,placement.lo schedule.lo scratch.lo), \
	$(call objects_in,core/% group/% comm/% type/% request/request.lo coll/%))
test_stress_scale_model_measure_LDADD = $(scale_model_objects) libengine.la
test_stress_scale_model_measure_DEPENDENCIES = $(scale_model_objects) libengine.la
