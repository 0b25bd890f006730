// A boot sector that turns on AVX-512, runs a list of kernel calls, and switches the machine off.
// The rest of the disk is the memory from IMAGE on. It is read first, and written back at the end.
// A job is a function's address and its four arguments. The list ends with a zero.
  .intel_syntax noprefix
  .code16
  .globl _start
_start:
  cli
  xor ax, ax
  mov ds, ax
  mov es, ax
  mov al, 2  // Enable the address lines above 1 MB.
  out 0x92, al

  mov di, 0x1000  // Map the first gigabyte to itself, in pages of 2 MB.
  mov cx, 0x3000
  xor al, al
  cld
  rep stosb
  mov word ptr [0x1000], 0x2003
  mov word ptr [0x2000], 0x3003
  mov di, 0x3000
  mov eax, 0x83
map_page:
  mov [di], eax
  add eax, 0x200000
  add di, 8
  cmp di, 0x4000
  jb map_page
  mov eax, 0x1000
  mov cr3, eax

  mov eax, 0x40620  // PAE, SSE and XSAVE
  mov cr4, eax
  mov ecx, 0xc0000080  // Long mode
  rdmsr
  or ah, 1
  wrmsr
  lgdt [descriptor_table]
  mov eax, 0x80000033  // Paging, protection and the floating-point unit
  mov cr0, eax
  .byte 0xea  // A far jump, into the 64-bit segment.
  .word long_mode, 8

  .code64
long_mode:
  mov esp, 0x90000
  xor ecx, ecx
  xor edx, edx
  mov eax, 0xe7  // The x87, SSE, AVX and AVX-512 registers
  xsetbv
  mov bl, 0x20  // ATA: read sectors
  call transfer
  mov ebp, JOBS
next_job:
  mov rdi, [rbp + 8]
  mov rsi, [rbp + 16]
  mov rdx, [rbp + 24]
  mov rcx, [rbp + 32]
  call [rbp]
  add rbp, 40
  cmp qword ptr [rbp], 0
  jne next_job
  mov bl, 0x30  // ATA: write sectors
  call transfer
  mov esi, offset shutdown
  mov ecx, 8
  mov dx, 0x8900
  rep outsb

// Moves the whole image, one sector at a time, with the command in bl.
transfer:
  mov edi, IMAGE
  mov esi, edi
  mov r8d, 1
next_sector:
  mov dx, 0x1f2
  mov al, 1
  out dx, al
  lea eax, [r8 + 0x60000000]  // The four address registers, the last with the LBA flag.
  mov cl, 4
next_register:
  inc edx
  out dx, al
  shr eax, 8
  dec cl
  jnz next_register
  inc edx
  mov al, bl
  out dx, al
until_ready:
  in al, dx
  and al, 0x88
  cmp al, 8
  jne until_ready
  mov dx, 0x1f0
  mov ecx, 128
  cmp bl, 0x20
  jne write
  rep insd
write:
  rep outsd  // After a read, the count is zero.
  inc r8d
  cmp r8d, SECTORS
  jbe next_sector
  ret

shutdown:
  .ascii "Shutdown"
descriptors:
  .quad 0, 0x00209a0000000000
descriptor_table:
  .word 15
  .long descriptors
  .org 510
  .word 0xaa55
