# {{ banner }}
#
# Builds the project with Analog Devices' MSDK, which MAXIM_PATH must name.

TARGET := {{ chip.name }}
TARGET_UC := {{ chip.name }}
TARGET_LC := {{ chip.name | lower }}
COMPILER := GCC
BOARD ?= {{ project.board }}

-include project.mk

PROJECT ?= {{ lib }}
MXC_OPTIMIZE_CFLAGS ?= -O2
MFLOAT_ABI ?= softfp
# The default suits a project in the SDK's own Examples/{{ chip.name }}/CNN.
MAXIM_PATH ?= ../../../..
LIBS_DIR := $(abspath $(subst \,/,$(MAXIM_PATH))/Libraries)
CMSIS_ROOT := $(LIBS_DIR)/CMSIS
DEVICE_SOURCE := $(CMSIS_ROOT)/Device/Maxim/$(TARGET_UC)/Source
export TARGET TARGET_UC TARGET_LC CMSIS_ROOT MFLOAT_ABI

ifeq ($(wildcard $(DEVICE_SOURCE)),)
$(error The MSDK is not in $(MAXIM_PATH). Set MAXIM_PATH in project.mk or in the environment)
endif

VPATH += . $(DEVICE_SOURCE)
IPATH += .
PROJ_CFLAGS += -Wall -DMXC_ASSERT_ENABLE{% for define in project.defines %} -D{{ define }}{% endfor %}

.DEFAULT_GOAL := all

{% if riscv %}
ifeq ($(CORE),)
# Each core's program is built by this file again. The RISC-V one follows the Arm one in flash.
FLASH_END := {{ "0x10280000" if chip.is_max78002 else "0x10080000" }}

.PHONY: all clean distclean
all:
	$(MAKE) CORE=arm
	mkdir -p buildrv
	start=$$(arm-none-eabi-nm build/$(PROJECT).elf | sed -n 's/ . __FlashStart_$$//p'); \
	echo "__FlashStart = 0x$$start; __FlashLength = $(FLASH_END) - __FlashStart;" > buildrv/common_riscv.ld
	$(MAKE) CORE=riscv
	arm-none-eabi-objcopy -O ihex build/$(PROJECT).elf build/arm.hex
	arm-none-eabi-objcopy -I elf32-little -O ihex buildrv/$(PROJECT).elf buildrv/riscv.hex
	grep -v '^:00000001FF' build/arm.hex | cat - buildrv/riscv.hex > build/$(PROJECT)-combined.hex
	arm-none-eabi-objcopy -I ihex -O elf32-littlearm build/$(PROJECT)-combined.hex build/$(PROJECT)-combined.elf

clean distclean:
	$(MAKE) CORE=arm $@
	$(MAKE) CORE=riscv $@
else
LINKERFILE := $(DEVICE_SOURCE)/GCC/$(TARGET_LC)_$(CORE).ld
ifeq ($(CORE),riscv)
export RISCV_CORE := RV32
SRCS += {{ project.files.riscv_main }} {{ project.files.api }} softmax.c
PROJ_CFLAGS += -DRV32
STACK_SIZE ?= 1024
else
SRCS += {{ project.files.main }}
PROJ_CFLAGS += -DARM_MATH_CM4
endif
include $(LIBS_DIR)/libs.mk
include $(DEVICE_SOURCE)/GCC/$(TARGET_LC).mk
distclean: clean
endif
{% else %}
SRCS += $(wildcard *.c)
PROJ_CFLAGS += -DARM_MATH_CM4
LINKERFILE ?= $(DEVICE_SOURCE)/GCC/$(TARGET_LC).ld

include $(LIBS_DIR)/libs.mk
include $(DEVICE_SOURCE)/GCC/$(TARGET_LC).mk

distclean: clean
{% endif %}
